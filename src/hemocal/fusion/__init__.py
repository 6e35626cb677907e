"""Several models of one system, fused into estimates with error bars."""
