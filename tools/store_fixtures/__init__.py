"""Write the stores that later releases must open and finish."""
