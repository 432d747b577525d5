from typer import Typer

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Show or empty the cache of keyframes.")


@app.command()
def info() -> None:
    """Show where the cache is and how much it holds."""
    from vidtag.extraction import cache

    videos, size = cache.usage()
    print(f"folder  {cache.folder()}\nvideos  {videos:,}\nsize    {size / 1e6:,.1f} MB")


@app.command()
def clear() -> None:
    """Delete the cache. Models and downloaded encoders stay."""
    from vidtag.extraction import cache

    videos, size = cache.usage()
    cache.clear()
    print(f"Deleted {videos:,} cached videos ({size / 1e6:,.1f} MB).")
