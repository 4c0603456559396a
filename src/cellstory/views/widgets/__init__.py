"""The linked widgets. Their drawing code is in widgets/, built into ../static."""
