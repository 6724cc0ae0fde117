"""Every change that we make to TVM."""
