"""Describing, indexing and searching meshes. Each layer imports only those below it.

stages                  the tasks that workers run
identify                the exact model in a photo, a mesh or a scene, verified by rendering
search, description     queries and their rankings; what is computed for each mesh
appearance, duplicates  image embeddings of rendered views; groups of models with one shape
silhouette              Zernike moments of silhouettes, and pose fitting
segmentation, index     the object's mask in a query image; the arrays of a snapshot
"""
