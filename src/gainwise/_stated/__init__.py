"""Decision problems whose probabilities are stated, solved in fractions wherever those can hold the answer."""
