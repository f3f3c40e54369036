"""Looking at the page as its user does."""

from sklearn_medcbir.index import Item


def expect(*arguments):
    from playwright.sync_api import expect  # Without Playwright, the tests skip before this.

    return expect(*arguments)


def address_of(item: Item):
    return f"#item={item.id}"


def screen(page, role="Query"):
    """A pane's picture, once all of it has been drawn."""
    found = page.get_by_role("application", name=f"{role} image")
    expect(found).to_have_attribute("aria-busy", "false")
    return found


def point_of(screen, shape, row, column):
    """Where a point of a frame is in the window, while the frame is fitted to the pane."""
    area = screen.bounding_box()
    zoom = min(area["height"] / shape[0], area["width"] / shape[1])
    x = area["x"] + area["width"] / 2 + (column - shape[1] / 2) * zoom
    return x, area["y"] + area["height"] / 2 + (row - shape[0] / 2) * zoom


def drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=2)
    page.mouse.up(button=button)


def grey_at(screen, x, y):
    """The red of the canvas at a point of the window, after the next drawing."""
    return screen.locator("canvas").evaluate(
        """async (canvas, [x, y]) => {
            await new Promise(requestAnimationFrame);
            const { left, top } = canvas.getBoundingClientRect();
            return canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data[0];
        }""",
        [x, y],
    )


def expect_matches(page, matches):
    """Wait until the page shows just these matches, in their order."""
    assert matches
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    expect(page.locator(".match .marks > span")).to_have_text(
        [f"{m.distance:.3f}" for m in matches]
    )
    names = page.locator(".match .open").evaluate_all("(cards) => cards.map((card) => card.title)")
    assert names == [match.path.name for match in matches]


def drop(page, files):
    """Drop a dict of names and contents onto the page."""
    transfer = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files)
                transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [(name, list(content)) for name, content in files.items()],
    )
    page.dispatch_event("main", "dragover", {"dataTransfer": transfer})
    expect(page.get_by_text("Drop to search")).to_be_visible()
    page.dispatch_event("#drop-target", "drop", {"dataTransfer": transfer})
