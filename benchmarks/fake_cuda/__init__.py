"""An H100 that is not there: torch takes its CUDA paths on tensors that hold no values."""
