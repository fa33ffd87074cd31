"""Describing, indexing and searching meshes. Each layer imports only those below it.

stages                  the tasks that workers run
search, description     queries and their rankings; what is computed for each mesh
appearance, duplicates  image embeddings of rendered views; groups of models with one shape
silhouette              Zernike moments of silhouettes, and pose fitting
segmentation, index     the object's mask in a query image; the arrays of a snapshot
"""
