"""The importer of programs from ``torch.export``."""
