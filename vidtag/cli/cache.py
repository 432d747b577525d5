from typer import Typer

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Show or empty the cache of videos' features.")


@app.command()
def info() -> None:
    """Show where the cache is and how much it holds."""
    from vidtag.store import Store

    store = Store()
    print(f"folder  {store.folder}\nvideos  {store.count_videos():,}")
    print(f"size    {store.disk_use() / 1e6:,.1f} MB\nlimit   {store.limit / 1e9:g} GB")


@app.command()
def clear() -> None:
    """Delete the cache. Models and downloaded encoders stay."""
    from vidtag.store import Store

    store = Store()
    videos, size = store.count_videos(), store.disk_use()
    store.clear()
    print(f"Deleted {videos:,} cached videos ({size / 1e6:,.1f} MB).")
