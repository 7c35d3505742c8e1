from nearsight.datasets.demo import demo_dataset


def test_the_demo_is_the_same_every_time(demo, empty_cache):
    again = demo_dataset("demo")
    for first, second in zip(demo.split("all"), again.split("all"), strict=True):
        assert first.file != second.file
        assert (first.captions, first.file.read_bytes()) == (
            second.captions,
            second.file.read_bytes(),
        )


def test_pictures_never_repeat_and_captions_vary(demo):
    items = demo.split("all")
    assert len({item.file.read_bytes() for item in items}) == len(items)
    assert len({caption for item in items for caption in item.captions}) > 4 * len(items)
