"""The one door for other people's nodes and models. Behind it, all is a graph of Values."""
