"""All that is about PyTorch. Only a program that has imported it gets here."""
