"""Linear physics on bare tensors: batched, differentiable, each with its adjoint."""
