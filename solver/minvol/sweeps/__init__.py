"""The paper's Monte Carlo experiment: how often is A recovered, over a grid of k, n and p?"""

import lazy_loader

# The API and the plots need only the records, and should not wait for the solver to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
