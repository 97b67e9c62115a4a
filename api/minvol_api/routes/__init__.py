"""The table of routes."""

from minvol_api.routes import downloads, jobs, operations, submit

# Under /v1, where every route needs a key.
KEYED = (submit.router, jobs.router, downloads.router)
# At the root. These see to their own keys.
OPEN = (operations.router,)
