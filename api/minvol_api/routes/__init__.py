"""The table of routes."""

from minvol_api.routes import downloads, jobs, operations, page, plots, submit, sweeps

# Under /v1, where every route needs a key.
KEYED = (submit.router, sweeps.router, jobs.router, downloads.router, plots.router)
# At the root. These see to their own keys.
OPEN = (operations.router, page.router)
