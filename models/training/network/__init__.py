"""The WFA network: its layers, its training and its ONNX form."""
