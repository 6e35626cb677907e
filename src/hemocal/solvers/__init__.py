"""The 3D solver: its inputs, its runs, their store and their reduction."""
