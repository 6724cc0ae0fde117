"""What the TVM bindings share. Only `extern` and `targets` may be imported in a Relay-era TVM."""
