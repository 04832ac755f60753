"""What a run keeps on disk: checkpoints, its history, and the directory that holds them."""
