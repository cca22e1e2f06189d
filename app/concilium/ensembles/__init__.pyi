from .bagging import Bagging as Bagging
