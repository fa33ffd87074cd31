"""Retrieval by Zernike moments of silhouettes (Filali Ansary et al. 2006)."""
