"""What is known about references as papers: which columns describe them, and which are copies."""
