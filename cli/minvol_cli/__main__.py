from minvol_cli.main import app

app(prog_name="minvol")
