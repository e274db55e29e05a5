"""A web application for gunicorn to fork. Each request inserts an order."""

import os

from sqlalchemy import BigInteger, NullPool, create_engine
from sqlalchemy.orm import DeclarativeBase, Session, mapped_column

import firn

client = firn.Client(os.environ["FIRN_URL"], prefetch_max_age=600)
engine = create_engine(f"sqlite:///{os.environ['DATABASE']}", poolclass=NullPool)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id = mapped_column(BigInteger, primary_key=True, default=client.next)
    number = mapped_column(BigInteger, default=client.range_counter(os.environ["TAG"]).next)
    pid = mapped_column(BigInteger, default=lambda: os.getpid())


def insert_order():
    with Session(engine) as session, session.begin():
        session.add(Order())


def app(environ, start_response):
    insert_order()
    start_response("201 Created", [])
    return []


Base.metadata.create_all(engine)
insert_order()  # fills the buffers before any fork
