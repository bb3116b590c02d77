"""Templates, and turning a case into the messages that are sent."""
