from showtell.models.options import Options


class Search(Options):
    sentence_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    objects: bool = True
