import click
@click.group()
def friends(): pass
