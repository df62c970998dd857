"""Pictures from plain arrays. These modules load matplotlib, so a result imports them inside its `plot`."""
