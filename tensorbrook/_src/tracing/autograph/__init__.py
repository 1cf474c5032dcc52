"""AutoGraph: Python control flow on tensors, traced as branches and loops."""
