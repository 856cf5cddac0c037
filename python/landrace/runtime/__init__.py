"""What an exported file runs on. exporters/torch.cc pastes these modules into it.

So they import only PyTorch, the standard library and each other, at the start of a line, and no
two of them define one name.
"""
