"""The demo's scenes, laid out as COCO 2014, MSVD, MIRFLICKR and ImageCLEF's Wikipedia are."""

import json
import shutil
import zipfile
from xml.sax.saxutils import escape

import av

from nearsight.datasets.demo import demo_dataset, demo_table, languages
from nearsight.datasets.search_collections import load_documents
from nearsight.media import load_frames


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def copy(source, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, file)


def coco(folder, items):
    names = sorted({label for item in items for label in item.labels})
    categories = [{"id": 2 * n + 1, "name": name} for n, name in enumerate(names)]  # with gaps
    numbered = list(enumerate(items, start=9))
    for part, group in (("train2014", numbered[24:]), ("val2014", numbered[:24])):
        images = [{"id": n, "file_name": f"COCO_{part}_{n:012}.jpg"} for n, _ in group]
        for image, (_, item) in zip(images, group, strict=True):
            copy(item.file, folder / part / image["file_name"])
        captions = [{"image_id": n, "caption": text} for n, item in group for text in item.captions]
        instances = [
            {"image_id": n, "category_id": 2 * names.index(label) + 1, "bbox": [0, 0, 1, 1]}
            for n, item in group
            for label in item.labels
        ]
        for kind, annotations, more in (
            ("captions", captions, {}),
            ("instances", instances, {"categories": categories}),
        ):
            annotations = [entry | {"id": n} for n, entry in enumerate(annotations)]
            content = {"info": {}, "images": images, "annotations": annotations} | more
            write(folder / f"annotations/{kind}_{part}.json", json.dumps(content))


def msvd(folder, clips):
    """All 1,970 are described, since their order gives the split. Few are there."""
    present = dict(zip([*range(12), 1250, 1251, *range(1400, 1406)], clips, strict=False))
    lines = ["# The clips' descriptions", ""]
    (folder / "YouTubeClips").mkdir(parents=True)
    for number in range(1970):
        name, clip = f"clip{number:07}_0_2", present.get(number, clips[0])
        lines += [f"{name} {caption}" for caption in clip.captions]
        if number in present:
            pictures = load_frames(clip.file, 3)
            with av.open(folder / f"YouTubeClips/{name}.avi", "w") as container:
                stream = container.add_stream("mpeg4", rate=2)
                stream.width, stream.height = pictures[0].size
                for frame in [*map(av.VideoFrame.from_image, pictures), None]:
                    container.mux(stream.encode(frame))
    write(folder / "AllVideoDescriptions.txt", "\n".join(lines))


def mirflickr(folder, items):
    for number, item in enumerate(items, start=1):
        copy(item.file, folder / f"mirflickr/im{number}.jpg")
        write(folder / f"mirflickr/meta/tags/tags{number}.txt", "\r\n".join(item.tags))
    commonest = sorted(
        {label for item in items for label in item.labels},
        key=lambda label: (-sum(label in item.labels for item in items), label),
    )
    for name, label in zip(("animals", "sky", "water", "night"), commonest, strict=False):
        numbers = [str(n) for n, item in enumerate(items, start=1) if label in item.labels]
        write(folder / f"{name}.txt", "\n".join(numbers))
    write(folder / "night_r1.txt", "1")


def wikipedia(folder, items):
    texts = {doc.id: doc.texts for doc in load_documents(demo_table("demo"), "all", print)}
    metadata = {}
    for number, item in enumerate(items, start=1):
        copy(item.file, folder / f"images/1/{number}.jpg")
        parts = "".join(
            f'<text xml:lang="{language}"><description>{escape(text)}</description></text>'
            for language, text in texts[item.id].items()
        )
        head = f'<image id="{number}" file="images/1/{number}.jpg"><name>{number}.jpg</name>'
        metadata[f"metadata/1/{number}.xml"] = f"{head}{parts}</image>"
    (folder / "all_text").mkdir()
    with zipfile.ZipFile(folder / "all_text/metadata.zip", "w") as archive:
        for name, text in metadata.items():
            archive.writestr(name, text)
    topics, qrels = [], []
    for topic, (labels, titles) in enumerate(languages.topics(), start=71):
        elements = "".join(
            f'<title xml:lang="{key}">{text}</title>' for key, text in titles.items()
        )
        topics.append(f"<topic><number>{topic}</number>{elements}</topic>")
        qrels += [
            f"{topic} 0 {number} {int(labels <= set(item.labels))}"
            for number, item in enumerate(items, start=1)
        ]
    folder /= "wikipedia_topics_2011"
    write(folder / "wikipedia_topics_2011_v3.xml", f"<topics>{''.join(topics)}</topics>")
    write(folder / "wikipedia_2011.qrels", "\n".join(qrels))


def make(data):
    items = demo_dataset("demo").split("train")[:100]
    coco(data / "coco", items)
    msvd(data / "msvd", demo_dataset("demo-clips").split("train"))
    mirflickr(data / "mirflickr", items[:60])
    wikipedia(data / "wikipedia", items[:60])
