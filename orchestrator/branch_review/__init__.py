"""`review`: gates, proof, lenses and skeptics on a branch or a pull request that is no leaf's."""
