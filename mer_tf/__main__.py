from mer_tf.cli import main

main()
