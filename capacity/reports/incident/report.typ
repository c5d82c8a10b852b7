// Sets the blocks of outline.py. The last font ships with typst, so it is always there.
#let blocks = json(bytes(sys.inputs.blocks))
#let (muted, rule, wash, accent) = ("#59636f", "#dfe3e8", "#f4f6f8", "#1f5cc7").map(rgb)
#let small = text.with(size: 8pt, fill: muted)

#set document(title: blocks.first().note + ": " + blocks.first().text)
#set text(
  font: ("Liberation Sans", "Arial", "Helvetica", "DejaVu Sans", "Libertinus Serif"),
  size: 9.5pt,
  fill: rgb("#1a2029"),
  ligatures: false,
)
#set par(leading: 0.6em, spacing: 1.1em)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 20mm, bottom: 22mm),
  footer: context small[
    #blocks.first().note · Made by nodegap from stored evidence. All times are UTC.
    #h(1fr) #counter(page).display("1 of 1", both: true)
  ],
)
#show heading.where(level: 1): set text(size: 17pt)
#show heading.where(level: 1): set block(above: 9pt, below: 14pt)
#show heading.where(level: 2): set text(size: 12pt)
#show heading.where(level: 2): set block(above: 20pt, below: 9pt)
// A long word, such as an ARN, would run off the page. Empty boxes let it break.
#show regex("[[:graph:]&&[^/-]]{24}"): word => word + box()

// What is short stays on one page. What is long may be more than a page.
#let is-long(words) = words.len() > 900 or words.matches("\n").len() > 12

#let captioned(label, value, remark: "") = {
  stack(spacing: 6pt, small(label), value, ..if remark != "" { (small(remark),) })
}

#for item in blocks {
  if item.kind == "title" {
    text(size: 9pt, weight: "bold", fill: accent, tracking: 0.4pt, upper(item.note))
    heading(level: 1, item.text)
  } else if item.kind == "heading" {
    heading(level: 2, item.text)
  } else if item.kind == "paragraph" {
    par(if item.note != "" { strong(item.note) + " " } + item.text)
  } else if item.kind == "aside" {
    par(small(item.text))
  } else if item.kind == "facts" {
    block(stroke: (y: 0.5pt + rule), inset: (y: 10pt), grid(
      columns: (1fr,) * 3,
      gutter: 11pt,
      ..item.rows.map(row => captioned(..row)),
    ))
  } else if item.kind == "figures" {
    block(breakable: false, grid(
      columns: (1fr,) * item.rows.len(),
      gutter: 6pt,
      fill: wash,
      inset: 9pt,
      ..item.rows.map(((label, value, remark)) => {
        captioned(label, text(size: 15pt, weight: "bold", value), remark: remark)
      }),
    ))
  } else if item.kind == "chart" {
    image(bytes(sys.inputs.chart), format: "svg", width: 100%, alt: item.text)
  } else if item.kind == "bullets" {
    list(spacing: 0.8em, ..item.rows.flatten())
  } else if item.kind == "quote" {
    block(stroke: (left: 2pt + rule), inset: (left: 10pt, y: 3pt), breakable: is-long(item.text), {
      item.text + linebreak() + small(item.note)
    })
  } else if item.kind == "code" {
    block(fill: wash, inset: 9pt, width: 100%, breakable: is-long(item.text), {
      text(size: 10pt, raw(item.text, block: true))
    })
  } else if item.kind == "table" {
    set text(size: 8.5pt)
    show table.cell: cell => {
      set text(weight: "bold", fill: rgb("#b92b24")) if cell.y in item.marked
      cell
    }
    table(
      columns: item.widths.map(width => width * 1fr),
      stroke: (_, _) => (bottom: 0.5pt + rule),
      inset: (left: 0pt, right: 8pt, y: 5pt),
      table.header(..item.rows.first().map(name => small(strong(name)))),
      ..item.rows.slice(1).map(row => {
        row.map(cell => table.cell(cell, breakable: is-long(row.join())))
      }).flatten(),
    )
  }
}
