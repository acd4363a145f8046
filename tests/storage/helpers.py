import random

MIB = 1 << 20


def make_random_bytes(size):
    return random.Random(size).randbytes(size)


def split_into_chunks(data, size=MIB):
    return (data[start : start + size] for start in range(0, len(data), size))


def create_keys(store, *keys):
    """Each file contains its own key. A key that ends in a slash is a directory."""
    for key in keys:
        if key.endswith("/"):
            store.make_directory(key[:-1])
        else:
            store.put(key, [key.encode()])


def read_object(store, key, **options):
    with store.open(key, **options) as file:
        return file.read()


def list_keys(store, directory="", **options):
    return [info.key for info in store.list(directory, **options)]


def list_keys_recursively(store, directory=""):
    return list_keys(store, directory, recursive=True)


def stage_upload(store, key, data):
    with store.stage(key) as writer:
        writer.write(data)
    return writer.upload
