from pu_keras.cli import main

main()
