"""What a person does with a library, one module each. History offers them."""
