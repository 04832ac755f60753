"""One module for each verb. Torch is imported only once the arguments are good."""
