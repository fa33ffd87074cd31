"""The HTTP API, the web app, and a site as a static page."""
