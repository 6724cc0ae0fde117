raise ImportError("PyTorch is hidden from this process")
