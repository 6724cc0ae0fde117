"""All that is about JAX. Only a program that has imported it gets here."""
