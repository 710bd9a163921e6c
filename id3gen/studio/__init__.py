"""The studio: a Flask application that offers the library in a browser on the same machine."""
