stridescope_data(python sitecustomize.py)
file(GLOB hooks CONFIGURE_DEPENDS stridescope_hooks/*.py)
stridescope_data(python/stridescope_hooks ${hooks})
