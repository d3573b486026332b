"""Train the network that scores splices. Only this package needs PyTorch."""
