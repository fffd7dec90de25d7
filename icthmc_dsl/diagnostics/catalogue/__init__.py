"""One named constructor for each message, in a module for each subject."""
