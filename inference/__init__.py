"""Using a trained classifier: predicting, explaining and exporting."""
