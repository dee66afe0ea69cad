"""Shot models, and the bundles that they are kept in."""
