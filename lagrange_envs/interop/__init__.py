"""The model and the env inside other libraries. Each library is imported only when it is used."""
