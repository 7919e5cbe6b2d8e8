"""Split COCO 2014 as Darknet does, into train2014, valno5k and 5k. The images are linked.

    python experiments/data/coco_5k.py COCO 5k.txt OUT

COCO holds annotations/, train2014/ and val2014/; 5k.txt is Darknet's list of validation images.
Darknet's own label files have neither crowds nor areas, which COCO's AP needs.
"""

import json
from pathlib import Path, PurePosixPath

import tyro


def main(coco: Path, listed: Path, out: Path, /) -> None:
    held_out = {PurePosixPath(line).name for line in listed.read_text("utf-8-sig").split()}
    labels = json.loads((coco / "annotations/instances_val2014.json").read_bytes())
    if missing := held_out - {image["file_name"] for image in labels["images"]}:
        raise SystemExit(f"{listed} names {min(missing)}, which is not in val2014.")
    out.mkdir(parents=True)
    (out / "annotations").mkdir()
    for split in ("valno5k", "5k"):
        images = [i for i in labels["images"] if (i["file_name"] in held_out) == (split == "5k")]
        ids = {image["id"] for image in images}
        objects = [each for each in labels["annotations"] if each["image_id"] in ids]
        own = labels | {"images": images, "annotations": objects}
        (out / f"annotations/instances_{split}.json").write_text(json.dumps(own))
        (out / split).symlink_to((coco / "val2014").resolve())
    for part in ("train2014", "annotations/instances_train2014.json"):
        if (coco / part).exists():  # Scoring trained weights does not need them.
            (out / part).symlink_to((coco / part).resolve())


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
