"""Mutates a design file at random, usually keeping it well formed so that it reaches the format's reader."""

import copy
import csv
import io
import json

from lxml import etree

from tests.metricis.exchange.samples import iter_json_objects

VALUES = [
    *(
        "",
        " ",
        "0",
        "-1",
        "1.5",
        "1e999",
        "nan",
        "9" * 30,
        "²",
        "null",
        "[]",
        "{}",
        "[{}]",
        '{"A": 1}',
        "Yes",
    ),
    *("P", "-P1D", "PT1H", "P99999999999Y", "1, a | 1, b", "|", ",", "[x] = ", "a\nb", "体温", "x" * 1100),
]


def mutate_file(content, random):
    if random.random() < 0.1:
        offset = random.randrange(len(content))
        return (
            content[:offset]
            + random.randbytes(2)
            + content[offset + random.choice([0, 2, 200, len(content)]) :]
        )
    return {b"<": _mutate_xml, b"{": _mutate_json}.get(content[:1], _mutate_csv)(content, random)


def _mutate_xml(content, random):
    root = etree.fromstring(content)
    existing_values = root.xpath("//@*")
    for _ in range(random.randint(1, 8)):
        element, other = random.choices(list(root.iterdescendants(etree.Element)) or [root], k=2)
        action, value = (
            random.randrange(8),
            random.choice(random.choice([VALUES, existing_values])),
        )
        name = random.choice(element.keys() or ["OID"])
        if action == 0 and element is not root:
            element.getparent().remove(element)
        elif action == 1:
            random.choice([other, element.getparent() if element is not root else root]).append(
                copy.deepcopy(element)
            )
        elif action == 2:
            element.attrib.pop(name, None)
        elif action == 3:
            element.text = value
        else:
            element.set(name, value)
    return etree.tostring(root)


def _mutate_json(content, random):
    data = json.loads(content)
    holders = [holder for holder in iter_json_objects(data) if holder]
    ids = [holder["id"] for holder in holders if "id" in holder]
    for holder in random.sample(holders, random.randint(1, 8)):
        name = random.choice(list(holder))
        if random.random() < 0.2:
            del holder[name]
        else:
            holder[name] = random.choice(
                random.choice([VALUES, ids, [None, 7, [], [None], {}, [{}], ids[:9]]])
            )
    return json.dumps(data).encode()


def _mutate_csv(content, random):
    rows = list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))
    existing_values = [cell for row in rows for cell in row]
    for row in random.choices(rows[1:] or rows, k=random.randint(1, 8)):
        if random.random() < 0.2:
            rows.append(row[: random.randint(1, len(row) + 9)])
        else:
            row[random.randrange(len(row))] = random.choice(random.choice([VALUES, existing_values]))
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue().encode()
