"""Videos of stored runs, the HTML report, and plots for notebooks."""
