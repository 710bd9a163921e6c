"""Convert the tree models of scikit-learn, LightGBM and XGBoost to rule sets."""
