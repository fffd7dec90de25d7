"""What a run has to say about rows that came out wide or loose."""
