"""The models of the four papers, one module for each author, and the parts that they share."""
