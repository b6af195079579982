def table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(map(str, row)), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
