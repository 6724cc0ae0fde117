"""`Loop`: all its iterations `at_once` where they are independent, and otherwise `in_turn`."""
